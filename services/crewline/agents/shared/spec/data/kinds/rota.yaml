title: Rota
words: >
  rota, staff rota, staff roster, shift planner, shift planning, shift scheduling, shift schedule, staff scheduling,
  staff schedule, employee scheduling, график смен, график работы
entities: [employee, shift, leave_request]
core: [employee, shift]
instead_of_core: [volunteer]
tables:
  shift:
    words: смена
    note: shifts that overlap are not refused
    fields:
      {employee: {to: employee}, volunteer: {to: volunteer}, driver: {to: driver}, event: {to: event},
       location: {to: location}, starts_at: $moment, ends_at: $moment, notes: text}
    rules: [ordered: [starts_at, ends_at]]
