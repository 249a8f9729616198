title: Club
words: >
  club, association, society, membership management, membership system, membership database, membership app,
  клуб, ассоциация
trade: true
entities: [member, membership, event, attendance]
means:
  member: customer, член
  membership: subscription
  payment: due, fee, взнос
  event: meeting
tables:
  membership:
    words: абонемент, членство
    fields:
      {member: {to: member}, customer: {to: customer}, plan: {to: plan}, start_date: $today, end_date: date, fee: $money}
    rules: [ordered: [start_date, end_date]]
