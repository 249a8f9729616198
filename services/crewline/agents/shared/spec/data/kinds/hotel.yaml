title: Hotel
words: >
  hotel, hostel, motel, guest house, guesthouse, bed and breakfast, bnb, holiday let, holiday rental,
  vacation rental, campsite, campground, отель, гостиница, хостел, гостевой дом, база отдыха
trade: true
entities: [room, guest, booking, payment]
means:
  room: cabin, cottage, pitch, номер
  guest: customer
  booking: stay
tables:
  booking:
    note: bookings that overlap are not refused
    fields:
      guest: {to: guest, required: true}
      room: {to: room, required: true}
      check_in: {type: date, required: true}
      check_out: {type: date, required: true}
      total: $money
      status: [requested, confirmed, cancelled]
      notes: text
    rules: [ordered: [check_in, check_out]]
