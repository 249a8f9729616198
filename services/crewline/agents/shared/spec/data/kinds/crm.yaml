title: CRM
words: >
  crm, customer relationship management, customer relationship manager, срм, црм, црмка,
  управление взаимоотношениями с клиентами
entities: [customer, product, order]
core: [customer]
instead_of_core: [contact, company, lead, patient, student, guest, member]
