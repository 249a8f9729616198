title: Sports club
words: >
  sports club, sports team, sports league, football club, football team, football league, soccer club, soccer team,
  soccer league, rugby club, cricket club, hockey club, hockey team, basketball club, basketball team,
  basketball league, volleyball club, baseball team, little league, спортивный клуб, футбольный клуб, спортивная секция
trade: true
entities: [team, coach, player, match]
means:
  team: squad, команда
  player: member, athlete, customer
  coach: trainer
  match: game, fixture, игра
tables:
  team:
    fields: {name: $unique_name, age_group: string, coach: {to: coach}}
  coach:
    fields: {name: $name, phone: $phone, email: email}
  player:
    fields: {name: $name, team: {to: team}, birth_date: date, phone: $phone, email: email}
  match:
    fields:
      {team: {to: team, required: true}, opponent: $name, starts_at: $moment, at_home: boolean, scored: $number,
       conceded: $number}
