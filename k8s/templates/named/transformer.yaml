# Names one service's objects, its Secret and its agent after the label app.kubernetes.io/name.
apiVersion: builtin
kind: ReplacementTransformer
metadata:
  name: named
replacements:
  - source:
      kind: Deployment
      fieldPath: metadata.labels.[app.kubernetes.io/name]
    targets:
      - select: {kind: Deployment}
        fieldPaths: ["spec.template.spec.volumes.[name=identity].secret.secretName"]
        options: {delimiter: "-", index: 0}
      - select: {kind: Deployment, labelSelector: app.kubernetes.io/component=agent}
        fieldPaths: ["spec.template.spec.containers.[name=crewline].args.2"]
      - select: {kind: HorizontalPodAutoscaler}
        fieldPaths: [spec.scaleTargetRef.name]
      - select: {name: unnamed}
        fieldPaths: [metadata.name]
