title: Invoicing
words: invoicing, invoice app, invoice system, invoice tracker, invoice management, выставление счетов
entities: [customer, quote, invoice, payment]
core: [invoice]
note: invoices are records; the app does not print or send them
