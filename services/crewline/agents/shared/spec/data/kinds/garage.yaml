title: Garage
words: >
  garage, auto garage, car garage, auto shop, auto repair, auto repair shop, car repair, car repair shop,
  car workshop, mechanic shop, body shop, tyre shop, tire shop, автосервис, автомастерская, шиномонтаж
trade: true
entities: [customer, vehicle, mechanic, work_order, part]
means:
  vehicle: car, van, truck
  mechanic: employee, technician, механик, мастер
  work_order: job, repair, order, ticket
tables:
  vehicle:
    fields:
      {name: $name, customer: {to: customer, required: true}, plate: $code, make: string, model: string,
       year: integer, mileage: $number}
  mechanic:
    fields: {name: $name, phone: $phone}
  work_order:
    words: job card, заказ наряд, наряд
    fields:
      title: $name
      vehicle: {to: vehicle}
      machine: {to: machine}
      equipment: {to: equipment}
      asset: {to: asset}
      mechanic: {to: mechanic}
      technician: {to: technician}
      date: $today
      status: [open, in progress, completed, cancelled]
      cost: $money
      description: text
  work_order_part:
    part_of: [work_order, part]
    lines_of: work_order
    automatic: true
    fields:
      work_order: {to: work_order, required: true, on_delete: cascade}
      part: {to: part, required: true}
      quantity: $quantity
