title: Construction
words: >
  construction, building company, building firm, general contractor, renovation business, renovation company,
  строительная компания, строительство, стройка
trade: true
entities: [customer, project, contractor, task, material]
means:
  project: job, site, объект
  contractor: subcontractor, sub
tables:
  project:
    fields:
      name: $unique_name
      customer: {to: customer}
      address: string
      budget: $money
      start_date: date
      due_date: date
      status: [planned, in progress, completed]
  contractor:
    fields: {name: $name, trade: string, phone: $phone, email: email}
  task:
    fields:
      title: $name
      project: {to: project, required: true}
      contractor: {to: contractor}
      assignee: {to: employee}
      due_date: date
      status: [to do, in progress, done]
  material:
    fields:
      {name: $name, project: {to: project}, supplier: {to: supplier}, quantity: $measure, unit: string, cost: $money}
