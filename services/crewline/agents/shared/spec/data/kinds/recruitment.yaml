title: Recruitment
words: >
  recruitment, recruiting, hiring, applicant tracking, applicant tracker, staffing agency,
  подбор персонала, рекрутинг, кадровое агентство
trade: true
entities: [vacancy, candidate, interview]
means:
  vacancy: job, position, opening, role
  candidate: application
tables:
  vacancy:
    words: job opening, job posting, open position, вакансия
    fields:
      title: $name
      department: {to: department}
      company: {to: company}
      customer: {to: customer}
      salary: $money
      status: [open, closed]
      description: text
  candidate:
    words: applicant, job applicant, job candidate, кандидат, соискатель
    fields:
      name: $name
      email: email
      phone: $phone
      vacancy: {to: vacancy}
      job: {to: job}
      stage: [applied, interview, offer, hired, rejected]
      notes: text
  interview:
    words: собеседование
    fields: {candidate: {to: candidate}, interviewer: {to: employee}, starts_at: $moment, notes: text}
