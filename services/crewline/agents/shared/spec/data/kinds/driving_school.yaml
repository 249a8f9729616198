title: Driving school
words: driving school, driving lessons, автошкола
trade: true
entities: [student, instructor, vehicle, lesson, payment]
means:
  student: customer, learner, курсант
  instructor: teacher, employee, инструктор
  vehicle: car
  lesson: class, session, appointment, booking
tables:
  student:
    fields: {name: $name, phone: $phone, email: email, permit_number: string, instructor: {to: instructor}}
  instructor:
    fields: {name: $name, phone: $phone, email: email}
  lesson:
    fields:
      student: {to: student, required: true}
      instructor: {to: instructor}
      vehicle: {to: vehicle}
      starts_at: $moment
      duration_minutes: $count
      price: $money
      status: [booked, completed, cancelled]
