title: HR
words: >
  hr, hrm, hris, human resources, employee management, staff management, leave management, leave tracker,
  отдел кадров, кадровый учет, кадры
trade: true
entities: [department, employee, leave_request, review]
means:
  employee: person
  leave_request: leave, holiday, vacation, absence, pto
  review: appraisal
tables:
  employee:
    fields:
      {name: $name, email: $email, phone: $phone, position: string, department: {to: department}, hired_on: date}
  leave_request:
    words: time off, time off request, holiday request, vacation request, sick leave, заявление на отпуск
    fields:
      employee: {to: employee, required: true}
      type: [vacation, sick, unpaid]
      start_date: $today
      end_date: {type: date, required: true}
      status: [requested, approved, rejected]
    rules: [ordered: [start_date, end_date]]
  review:
    fields:
      {employee: {to: employee, required: true}, date: $today, rating: {type: integer, min: 1, max: 5}, summary: text}
