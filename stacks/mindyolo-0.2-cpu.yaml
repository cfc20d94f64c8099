extends: mindspore-2.0-cpu
description: mindyolo 0.2.0 on MindSpore 2.0.0, for the CPU
security_updates: false
as_of: 2023-09-28  # use the package versions from the time of mindyolo 0.2.0
packages:
  pip: [mindyolo==0.2.0]
