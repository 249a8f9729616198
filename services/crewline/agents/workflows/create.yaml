name: create
description: Create a tested, documented web application from a sentence, a spec or a SQL schema.
examples:
  - Create a CRM with customers, products and orders
  - Build a shop
  - Make a helpdesk
  - Generate an app for bookings
  - Создать проект CRM
  - Создай магазин
  - Сделай блог
inputs:
  request: {type: string, format: sentence, default: "", description: "What to build, in English or Russian."}
  spec: {type: string, default: "", description: "The text of a spec file, in place of a request."}
  spec_name: {type: string, default: spec.yaml, description: "The spec file's name, for messages."}
  sql: {type: string, default: "", description: "A SQL schema without its rows, in place of a request."}
  sql_name: {type: string, default: schema.sql, description: "The SQL file's name, for messages."}
  links:
    type: array
    items: {type: string}
    default: []
    description: "The SQL schema's relations by name to link: each TABLE.COLUMN, or all."
  name: {type: string, default: "", description: "The project's name, if not the one in the request."}
  team_size: {type: integer, minimum: 1, default: 1, description: "People on the team, for the estimate."}
  mode: {enum: [agile, waterfall], default: agile, description: "How the roadmap is laid out."}

preview:
  skill: designer/interpret
  with: &request
    request: ${{ inputs.request }}
    spec: ${{ inputs.spec }}
    spec_name: ${{ inputs.spec_name }}
    sql: ${{ inputs.sql }}
    sql_name: ${{ inputs.sql_name }}
    links: ${{ inputs.links }}
    name: ${{ inputs.name }}

steps:
  design:
    skill: designer/design
    timeout: 20m
    with: *request
  # After the design, so that the estimate counts the entities that will really be built.
  plan:
    needs: [design]
    skill: projector/plan
    with:
      name: ${{ steps.design.result.name }}
      project_type: ${{ steps.design.result.project_type }}
      team_size: ${{ inputs.team_size }}
      mode: ${{ inputs.mode }}
  develop:
    needs: [plan]
    skill: developer/develop
  test:
    needs: [develop]
    skill: tester/test
    timeout: 20m
    with:
      path: ${{ steps.develop.result.path }}
      trusted: true
    recover:
      skill: recovery/recover
      with: {error: "${{ steps.test.error }}"}
  document:
    needs: [test]
    skill: documenter/document
    timeout: 20m
    with: &results
      design: ${{ steps.design.result }}
      plan: ${{ steps.plan.result }}
      build: ${{ steps.develop.result }}
      tests: ${{ steps.test.result }}
  record:
    needs: [document]
    skill: developer/record
    with: *results

output: *results

summary:
  - if: ${{ run.state == 'FAILED' && steps.test.state == 'FAILED' }}
    then: ${{ steps.test.result.run_summary }}
  - if: ${{ run.state == 'COMPLETED' }}
    then:
      # The preview could not say what a model would design.
      - if: ${{ steps.design.result.model }}
        then:
          - {title: Built, items: "${{ steps.design.result.built }}"}
          - {title: Assumed, items: "${{ steps.design.result.assumed }}"}
      - title: Created ${{ steps.design.result.name }}
        rows:
          - [Tables, "${{ steps.develop.result.tables }}"]
          - [Endpoints, "${{ steps.develop.result.endpoints }}"]
          - [Lines of code, "${{ steps.develop.result.lines_of_code }}"]
          - - Tests
            - >-
              ${{ steps.test.result.tests_passed }} passed, ${{ steps.test.result.tests_failed }} failed,
              ${{ steps.test.result.tests_skipped }} skipped
          - - Coverage
            - >-
              ${{ steps.test.result.coverage == null && 'not measured'
              || join('', [to_string(steps.test.result.coverage), '%']) }}
          - - Estimate
            - >-
              ${{ steps.plan.result.size_class }}, ${{ steps.plan.result.realistic_days }} days by hand
              (${{ steps.plan.result.optimistic_days }} to ${{ steps.plan.result.pessimistic_days }})
      - hint: >-
          To start it, fetch its files and run this in ${{ steps.develop.result.path }}:
          ${{ steps.develop.result.start_command }}
