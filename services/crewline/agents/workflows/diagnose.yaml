name: diagnose
description: Check a project's health, speed and security in parallel, and rank what is found.
examples:
  - Diagnose the project
  - Find out what is wrong with this project
  - Проведи диагностику проекта
inputs:
  path: {type: string, default: ., description: "The project's folder in the run's files."}
  targets:
    type: array
    items: {type: string, pattern: "^\\s*([Hh][Tt][Tt][Pp]|[Gg][Rr][Pp][Cc])[Ss]?://"}
    default: []
    writeOnly: true
    description: HTTP and gRPC addresses whose health to check.
  command: {type: string, default: "", description: "What to profile, if not the tests."}

steps:
  health:
    skill: monitor/health-check
    optional: true
    # With no rule, a check whose agent is away would hold the report up for its whole timeout.
    retry: &briefly {attempts: 5}
    with:
      targets: ${{ inputs.targets }}
  profile:
    skill: optimizer/profile
    optional: true
    retry: *briefly
    timeout: 20m
    with:
      path: ${{ inputs.path }}
      command: ${{ inputs.command }}
  scan:
    skill: security/scan
    optional: true
    retry: *briefly
    timeout: 20m
    with: &project
      path: ${{ inputs.path }}
  dependencies:
    skill: security/dependency-check
    optional: true
    retry: *briefly
    timeout: 20m
    with: *project
  report:
    needs: [health, profile, scan, dependencies]
    skill: reviewer/merge-reports
    with:
      reports:
        health: ${{ steps.health.result }}
        profile: ${{ steps.profile.result }}
        scan: ${{ steps.scan.result }}
        dependencies: ${{ steps.dependencies.result }}

output: ${{ steps.report.result }}
summary: ${{ steps.report.result.run_summary }}
