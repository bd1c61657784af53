version: v2
lint:
  use: [STANDARD, COMMENTS]
  # The service's public name is `ActiveLearning`.
  except: [SERVICE_SUFFIX]
breaking:
  use: [FILE]
