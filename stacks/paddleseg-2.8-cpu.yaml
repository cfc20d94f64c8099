extends: paddle-2.6-cpu
description: PaddleSeg 2.8.0 on Paddle 2.6.2, for the CPU
platforms: [linux/amd64]
security_updates: false
packages:
  pip: [paddleseg==2.8.0]
constraints:
  - numpy<2  # PaddleSeg requires an OpenCV that was compiled for numpy 1
tests:
  - |
    python - <<'END'  # a PaddleSeg model learns to find a bright square
    import numpy as np
    import paddle
    from paddleseg import models, transforms

    paddle.seed(0)
    label = np.zeros((64, 64), np.uint8)
    label[16:48, 16:48] = 1
    prepare = transforms.Compose([transforms.Resize((32, 32)), transforms.Normalize()])
    image = np.dstack([label * 255] * 3).astype(np.float32)
    sample = prepare({"img": image, "label": label, "gt_fields": ["label"], "trans_info": []})
    images = paddle.to_tensor(np.stack([sample["img"]] * 2))
    labels = paddle.to_tensor(np.stack([sample["label"]] * 2), "int64")

    model, criterion = models.UNet(num_classes=2), models.losses.CrossEntropyLoss()
    optimizer = paddle.optimizer.Adam(0.001, parameters=model.parameters())
    losses = []
    for _ in range(5):
        loss = criterion(model(images)[0], labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(float(loss))
    print("losses:", losses)
    assert losses[-1] < losses[0] / 2
    END
