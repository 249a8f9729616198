title: Visitors
words: visitor log, visitor book, visitor register, visitor management, visitor sign in, журнал посетителей
entities: [employee, visitor]
core: [visitor]
means:
  employee: host
tables:
  visitor:
    fields: {name: $name, company: string, host: {to: employee}, arrived_at: $now, signed_out_at: datetime}
    rules: [ordered: [arrived_at, signed_out_at]]
