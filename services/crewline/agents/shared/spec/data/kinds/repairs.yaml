title: Repair shop
words: >
  repair shop, repair business, repair service, repair centre, repair center, repair workshop, repair tracker,
  phone repair, phone repair shop, computer repair, computer repair shop, laptop repair, bike repair,
  bike repair shop, bicycle repair, appliance repair, watch repair, shoe repair, electronics repair,
  ремонтная мастерская, сервисный центр, ремонт телефонов, ремонт техники, веломастерская
trade: true
entities: [customer, technician, repair, part]
means:
  repair: job, ticket, order, work order
  technician: employee, mechanic, мастер
tables:
  technician:
    words: техник
    fields: {name: $name, phone: $phone, email: email}
  device:
    fields: {name: $name, customer: {to: customer}, serial_number: string, notes: text}
  repair:
    words: repair job, repair order, repair ticket, ремонт
    fields:
      item: $name
      customer: {to: customer}
      device: {to: device}
      bike: {to: bike}
      vehicle: {to: vehicle}
      technician: {to: technician}
      problem: text
      received_on: $today
      status: [received, in progress, ready, completed, cancelled]
      price: $money
  part:
    words: spare part, деталь, запчасть
    fields: {name: $name, part_number: $code, supplier: {to: supplier}, price: $money, in_stock: $number}
  repair_part:
    part_of: [repair, part]
    lines_of: repair
    automatic: true
    fields:
      repair: {to: repair, required: true, on_delete: cascade}
      part: {to: part, required: true}
      quantity: $quantity
