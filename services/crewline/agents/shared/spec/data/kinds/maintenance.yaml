title: Maintenance
words: >
  cmms, maintenance management, maintenance tracker, maintenance system, maintenance app, equipment maintenance,
  machine maintenance, preventive maintenance, обслуживание оборудования
entities: [machine, technician, work_order, inspection]
core: [machine, work_order]
means:
  machine: equipment, asset
  work_order: job, ticket, repair, task
  technician: employee, mechanic, engineer
tables:
  machine:
    fields: {name: $name, serial_number: $code, location: string, installed_on: date, notes: text}
  inspection:
    fields:
      machine: {to: machine, required: true}
      technician: {to: technician}
      date: $today
      result: [pass, fail]
      notes: text
