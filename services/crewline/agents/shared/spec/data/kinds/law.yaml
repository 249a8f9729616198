title: Law firm
words: >
  law firm, law office, law practice, legal practice, legal case management,
  юридическая фирма, юридическая компания, адвокатское бюро
trade: true
entities: [client, lawyer, case, time_entry, invoice]
means:
  client: customer
  lawyer: employee, attorney, solicitor, юрист, адвокат
  case: matter, дело
  time_entry: hour, time
tables:
  client:
    fields: {name: $name, email: email, phone: $phone, address: string, notes: text}
  lawyer:
    fields: {name: $name, email: email, hourly_rate: $money}
  case:
    fields:
      title: $name
      client: {to: client, required: true}
      lawyer: {to: lawyer}
      opened_on: $today
      status: [open, closed]
      description: text
  hearing:
    fields: {case: {to: case, required: true}, starts_at: $moment, court: string, notes: text}
  document:
    fields: {title: $name, case: {to: case, required: true}, date: $today, notes: text}
