title: Church
words: church, parish, congregation, mosque, synagogue, церковь, храм
trade: true
entities: [household, member, event, attendance, donation]
means:
  household: family
  member: parishioner, person, прихожанин
  donation: gift, offering, tithe, contribution
  event: service
tables:
  household:
    fields: {name: $name, address: string, phone: $phone}
  member:
    fields: {name: $name, household: {to: household}, group: {to: group}, email: email, phone: $phone, birth_date: date}
