# A Cerbos policy for the `authzen` wire: anything goes, except a line that mentions a push.
apiVersion: api.cerbos.dev/v1
resourcePolicy:
  version: default
  resource: tool_call
  rules:
    - actions: ["*"]
      roles: ["*"]
      effect: EFFECT_ALLOW
    - actions: ["bash"]
      roles: ["*"]
      effect: EFFECT_DENY
      condition:
        match:
          expr: request.resource.id.contains("git push")
