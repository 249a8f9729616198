title: Expenses
words: >
  expense tracker, expense tracking, expense management, expense manager, expense app, expenses app,
  expense system, учет расходов
entities: [employee, category, expense]
core: [expense]
instead_of_core: [expense_claim]
means:
  expense_claim: claim
tables:
  expense_claim:
    words: expense report, reimbursement, авансовый отчет
    fields:
      title: $name
      employee: {to: employee, required: true}
      category: {to: category}
      amount: $price
      date: $today
      status: [submitted, approved, paid, rejected]
  receipt:
    note: a receipt is a record; the app stores no picture of it
    fields: {expense: {to: expense, required: true}, number: string, issued_by: string, date: $today}
