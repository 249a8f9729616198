title: Jobs and quotes
words: >
  field service, plumbing, plumber, electrician, electrical contractor, hvac, handyman, landscaping, lawn care,
  gardening business, gardening service, pest control, roofing, locksmith, pool service, moving company,
  removals company, сантехник, электрик, выездной сервис
trade: true
entities: [customer, technician, quote, job, invoice]
means:
  job: work order, order, appointment, booking, callout, выезд
  technician: employee, engineer, crew, мастер
tables:
  quote:
    words: quotation, estimate, смета, коммерческое предложение
    fields:
      title: $name
      customer: {to: customer}
      project: {to: project}
      amount: $money
      date: $today
      status: [draft, sent, accepted, declined]
  property:
    fields: {address: $name, customer: {to: customer}, notes: text}
  job:
    fields:
      title: $name
      customer: {to: customer, required: true}
      property: {to: property}
      quote: {to: quote}
      technician: {to: technician}
      starts_at: datetime
      status: [scheduled, in progress, done, cancelled]
      price: $money
      notes: text
