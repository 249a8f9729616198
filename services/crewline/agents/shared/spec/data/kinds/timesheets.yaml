title: Timesheets
words: >
  timesheet app, timesheet system, time tracker, freelancing, freelance business, consultancy, consulting firm,
  consulting business, учет рабочего времени
trade: true
entities: [customer, project, employee, time_entry]
means:
  time_entry: hour, time
  employee: consultant
tables:
  time_entry:
    words: timesheet, time sheet, time log, billable time, billable hour, hours worked, табель
    fields:
      case: {to: case}
      project: {to: project}
      task: {to: task}
      job: {to: job}
      employee: {to: employee}
      volunteer: {to: volunteer}
      date: $today
      hours: {type: decimal, required: true, min: 0}
      billable: {type: boolean, default: true}
      description: text
