frameworks:
  - name: paddle
    title: Paddle
    distribution: paddlepaddle
    aliases: [paddlepaddle]
    source: the published wheels

releases:
  - {package: paddle, versions: ">=2.6.0,<=2.6.2", python: ">=3.8,<3.13", source: the published wheels}

needs:
  - package: paddle
    pip: [setuptools]
    why: "`import paddle` imports setuptools"
    source: importing 2.6.2 without it
  - package: paddle
    apt: [libgomp1]
    why: libpaddle.so links libgomp.so.1
    source: readelf on the 2.6.2 wheel
