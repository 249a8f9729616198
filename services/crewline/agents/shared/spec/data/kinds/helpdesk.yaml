title: Helpdesk
words: >
  helpdesk, help desk, service desk, support desk, ticketing, ticket system, ticket tracker, support system,
  customer support, хелпдеск, техподдержка, служба поддержки, техническая поддержка, тикет система,
  система заявок
entities: [customer, agent, ticket, reply]
core: [ticket]
