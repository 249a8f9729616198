title: Fleet
words: fleet, fleet management, vehicle fleet, taxi company, trucking, haulage, автопарк, таксопарк, грузоперевозки
trade: true
entities: [vehicle, driver, trip, service_record]
means:
  vehicle: car, van, truck, lorry, bus
  trip: journey, ride
  service_record: service, maintenance
tables:
  vehicle:
    words: транспорт, транспортное средство
    fields:
      {name: $name, plate: $code, make: string, model: string, year: integer, mileage: $number, customer: {to: customer}}
  driver:
    fields: {name: $name, phone: $phone, license_number: string}
  trip:
    fields:
      {vehicle: {to: vehicle, required: true}, driver: {to: driver}, date: $today, destination: string, distance: $measure}
  service_record:
    words: maintenance record, maintenance log, service history, техобслуживание
    fields:
      title: $name
      vehicle: {to: vehicle}
      car: {to: car}
      machine: {to: machine}
      equipment: {to: equipment}
      asset: {to: asset}
      date: $today
      cost: $money
      next_due: date
