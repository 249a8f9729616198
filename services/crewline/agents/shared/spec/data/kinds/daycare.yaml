title: Daycare
words: >
  daycare, day care, childcare, child care, preschool, nursery school, day nursery, kindergarten, childminder,
  after school club, summer camp, детский сад, детсад, ясли
trade: true
entities: [parent, child, group, attendance]
means:
  parent: customer, guardian, family
  child: kid, student, camper, ребенок, дети
  group: class, room
tables:
  parent:
    words: родитель
    fields: {name: $name, phone: $phone, email: email, address: string}
  child:
    fields: {name: $name, birth_date: date, parent: {to: parent}, group: {to: group}, allergies: text, notes: text}
  group:
    fields: {name: $unique_name, teacher: {to: teacher}, employee: {to: employee}, capacity: $count}
  attendance:
    fields: {child: {to: child, required: true}, date: $today, time_in: time, time_out: time, picked_up_by: string}
