title: Bike hire
words: bike hire, bike rental, bicycle hire, bicycle rental, cycle hire, велопрокат, прокат велосипедов
trade: true
entities: [bike, customer, rental]
means:
  bike: bicycle
  rental: hire, booking
tables:
  bike:
    fields: {name: $name, frame_size: string, hourly_rate: $money, daily_rate: $money, notes: text}
  rental:
    note: rentals that overlap are not refused
    fields:
      bike: {to: bike, required: true}
      customer: {to: customer, required: true}
      starts_at: $now
      ends_at: datetime
      price: $money
      deposit: $money
    rules: [ordered: [starts_at, ends_at]]
