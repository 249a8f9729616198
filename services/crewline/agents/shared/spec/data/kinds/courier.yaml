title: Deliveries
words: courier service, courier company, courier business, delivery service, delivery company, курьерская служба, служба доставки
trade: true
entities: [customer, driver, delivery]
means:
  delivery: shipment, parcel, package, order, job, посылка
  driver: courier, rider
tables:
  driver:
    fields: {name: $name, phone: $phone, vehicle: {to: vehicle}}
  delivery:
    fields:
      tracking_number: $unique_name
      customer: {to: customer, required: true}
      driver: {to: driver}
      route: {to: route}
      address: $name
      date: $today
      status: [booked, on the way, delivered, cancelled]
      price: $money
