title: Cleaning
words: >
  cleaning business, cleaning company, cleaning service, cleaning agency, house cleaning, window cleaning,
  carpet cleaning, maid service, клининг, клининговая компания
trade: true
entities: [customer, cleaner, service, job, invoice]
means:
  job: order, appointment, booking, clean, уборка
  cleaner: employee, maid, уборщик
tables:
  cleaner:
    fields: {name: $name, phone: $phone, hourly_rate: $money}
  job:
    fields:
      customer: {to: customer, required: true}
      service: {to: service}
      cleaner: {to: cleaner}
      starts_at: $moment
      status: [scheduled, done, cancelled]
      price: $money
      notes: text
