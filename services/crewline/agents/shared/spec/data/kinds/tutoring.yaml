title: Tutoring
words: >
  tutoring, tuition, private lessons, music school, music teacher, piano teacher, music lessons, piano lessons,
  guitar lessons, language school, swim school, репетитор, репетиторство, музыкальная школа, языковая школа
trade: true
entities: [student, teacher, lesson, payment]
means:
  student: customer, learner
  teacher: employee
  lesson: class, session, appointment, booking
tables:
  lesson:
    words: урок, занятие
    fields:
      student: {to: student}
      teacher: {to: teacher}
      course: {to: course}
      class: {to: class}
      vehicle: {to: vehicle}
      starts_at: $moment
      duration_minutes: $count
      price: $money
      status: [booked, completed, cancelled]
      notes: text
