title: School
words: school, academy, college, university, student management, школа, колледж, университет, гимназия, лицей
trade: true
entities: [student, teacher, class, grade, attendance]
means:
  student: customer, child, kid
  teacher: employee, professor, lecturer
  class: group
  grade: mark, result, score
  parent: guardian
tables:
  student:
    fields: {name: $name, birth_date: date, parent: {to: parent}, email: email, phone: $phone}
  class:
    fields: {name: $unique_name, teacher: {to: teacher}, subject: {to: subject}, course: {to: course}, room: {to: room}}
  subject:
    fields: {name: $unique_name, teacher: {to: teacher}, description: text}
  enrollment:
    part_of: [student, class]
    automatic: true
    fields:
      student: {to: student, required: true, on_delete: cascade}
      class: {to: class, required: true}
      date: $today
    rules: [unique: [student, class]]
  course:
    fields: {title: $name, teacher: {to: teacher}, students: {many: student}, start_date: date, description: text}
  exam:
    fields: {title: $name, class: {to: class}, course: {to: course}, subject: {to: subject}, date: date}
  assignment:
    fields: {title: $name, class: {to: class}, course: {to: course}, subject: {to: subject}, due_date: date}
  grade:
    fields:
      student: {to: student, required: true}
      class: {to: class}
      course: {to: course}
      subject: {to: subject}
      exam: {to: exam}
      assignment: {to: assignment}
      score: {type: float, required: true, min: 0}
      date: $today
  attendance:
    words: посещаемость
    fields:
      student: {to: student}
      child: {to: child}
      member: {to: member}
      player: {to: player}
      employee: {to: employee}
      class: {to: class}
      lesson: {to: lesson}
      event: {to: event}
      date: $today
      present: {type: boolean, default: true}
