title: Charity
words: >
  charity, nonprofit, non profit, ngo, fundraising, donor management,
  благотворительность, благотворительный фонд, нко
trade: true
entities: [donor, campaign, donation, volunteer]
means:
  donor: supporter, customer
  donation: gift, contribution
  campaign: appeal, fund, сбор
tables:
  donor:
    words: донор, жертвователь
    fields: {name: $name, email: email, phone: $phone, address: string, notes: text}
  campaign:
    fields: {name: $unique_name, goal: $money, start_date: date, end_date: date, description: text}
    rules: [ordered: [start_date, end_date]]
  donation:
    words: пожертвование
    fields:
      donor: {to: donor}
      member: {to: member}
      campaign: {to: campaign}
      amount: $price
      date: $today
      method: [transfer, card, cash]
  volunteer:
    words: волонтер
    fields: {name: $name, email: email, phone: $phone, campaign: {to: campaign}, notes: text}
