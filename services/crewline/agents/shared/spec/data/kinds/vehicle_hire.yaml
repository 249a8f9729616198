title: Vehicle hire
words: >
  car hire, car rental, van hire, van rental, vehicle hire, vehicle rental, truck rental, camper hire, rent a car,
  прокат автомобилей, аренда автомобилей, прокат авто, автопрокат
trade: true
entities: [vehicle, customer, rental]
means:
  vehicle: car, van, truck, camper
  rental: hire, booking
tables:
  vehicle:
    fields: {name: $name, plate: $code, make: string, model: string, year: integer, mileage: $number, daily_rate: $money}
  rental:
    note: rentals that overlap are not refused
    fields:
      vehicle: {to: vehicle, required: true}
      customer: {to: customer, required: true}
      start_date: $today
      due_date: date
      return_date: date
      price: $money
      deposit: $money
    rules: [ordered: [start_date, due_date], ordered: [start_date, return_date]]
