title: Events
words: >
  event management, event manager, event planning, event planner, event registration, conference, festival,
  организация мероприятий, конференция, фестиваль
trade: true
entities: [venue, event, attendee, ticket]
means:
  attendee: guest, customer, member, participant, delegate
  ticket: registration, booking, rsvp, билет
  session: talk, доклад
tables:
  venue:
    fields: {name: $unique_name, address: string, capacity: $count}
  event:
    fields: {title: $name, venue: {to: venue}, starts_at: $moment, ends_at: datetime, price: $money, description: text}
    rules: [ordered: [starts_at, ends_at]]
  attendee:
    fields: {name: $name, email: email, phone: $phone}
  ticket:
    part_of: [event, attendee]
    automatic: true
    fields:
      event: {to: event, required: true}
      attendee: {to: attendee, required: true}
      price: $money
      status: [reserved, confirmed, cancelled]
  speaker:
    fields: {name: $name, email: email, biography: text}
  session:
    fields: {title: $name, event: {to: event}, speaker: {to: speaker}, room: {to: room}, starts_at: datetime}
