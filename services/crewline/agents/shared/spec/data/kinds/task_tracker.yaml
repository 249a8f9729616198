title: Task tracker
words: >
  task tracker, task tracking, task manager, task management, todo, to do list, to do app, project management,
  project tracker, issue tracker, bug tracker, трекер задач, таск трекер, менеджер задач, список дел,
  управление задачами, управление проектами, планировщик задач, баг трекер, задачник
entities: [project, employee, task]
core: [task]
