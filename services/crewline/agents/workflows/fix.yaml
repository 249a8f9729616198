name: fix
description: Run a project's tests, and declare the packages that they turn out to lack.
examples:
  - Fix the missing dependencies
  - Исправь зависимости
inputs:
  path: {type: string, default: ".", description: "The project's folder in the run's files."}

steps:
  test:
    skill: tester/test
    timeout: 20m
    with: {path: "${{ inputs.path }}"}
    recover:
      skill: recovery/recover
      with: {error: "${{ steps.test.error }}"}
      rounds: 5

output: ${{ steps.test.result }}

summary:
  - ${{ steps.test.result.run_summary }}
  - if: ${{ run.state == 'COMPLETED' }}
    then:
      hint: The project is unchanged. The mended copy is in the run's files.
