repo:
  namespace: vgsafe
  api: v2.0
