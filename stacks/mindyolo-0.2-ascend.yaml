extends: mindspore-2.0-ascend
description: mindyolo 0.2.0 on MindSpore 2.0.0, for the Ascend 910 and ModelArts
security_updates: false
as_of: 2023-09-28  # use the package versions from the time of mindyolo 0.2.0
packages:
  pip: [mindyolo==0.2.0]
