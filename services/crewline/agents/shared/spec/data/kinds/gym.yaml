title: Gym
words: >
  gym, gym membership, fitness club, fitness centre, fitness center, fitness studio, health club, yoga studio,
  pilates studio, dance studio, crossfit, martial arts, dojo, climbing gym,
  спортзал, тренажерный зал, фитнес клуб, фитнес центр, студия йоги
trade: true
entities: [member, plan, membership, trainer, class, booking, check_in]
means:
  member: customer, student
  plan: package, тариф
  membership: subscription, pass
  trainer: coach, teacher
  class: lesson, session, course, workout
  booking: enrollment
  check_in: visit, attendance, посещение
tables:
  member:
    fields: {name: $name, email: email, phone: $phone, plan: {to: plan}, joined_on: $today, notes: text}
  plan:
    fields: {name: $unique_name, price: $price, months: {type: integer, min: 1}, description: text}
  trainer:
    fields: {name: $name, email: email, phone: $phone}
  class:
    fields:
      {name: $name, trainer: {to: trainer}, room: {to: room}, starts_at: $moment, duration_minutes: $count,
       capacity: $count}
  booking:
    note: a class takes bookings beyond its capacity
    fields:
      member: {to: member, required: true}
      class: {to: class, required: true}
      status: [booked, attended, cancelled]
    rules: [unique: [member, class]]
  check_in:
    words: checkin
    fields: {member: {to: member}, guest: {to: guest}, customer: {to: customer}, checked_in_at: $now}
