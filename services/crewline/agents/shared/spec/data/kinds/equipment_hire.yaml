title: Equipment hire
words: >
  equipment hire, equipment rental, tool hire, tool rental, plant hire, party rental, ski rental, ski hire,
  camera rental, costume hire, rental shop, hire shop, rental business, hire business, rental company,
  прокат оборудования, аренда оборудования, прокат инструмента, пункт проката
trade: true
entities: [equipment, customer, rental]
means:
  equipment: product, tool, machine, gear, инструмент
  rental: hire, booking, loan
tables:
  equipment:
    fields: {name: $name, category: {to: category}, serial_number: string, daily_rate: $money, notes: text}
  rental:
    note: rentals that overlap are not refused
    fields:
      equipment: {to: equipment, required: true}
      customer: {to: customer, required: true}
      start_date: $today
      due_date: date
      return_date: date
      price: $money
      deposit: $money
    rules: [ordered: [start_date, due_date], ordered: [start_date, return_date]]
