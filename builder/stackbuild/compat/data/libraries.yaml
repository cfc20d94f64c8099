pairings:
  - {package: mindyolo, versions: "==0.1.*", framework: mindspore, needs: "==1.8.*", source: &yolo "mindspore-lab/mindyolo, README.md"}
  - {package: mindyolo, versions: "==0.2.*", framework: mindspore, needs: "==2.0.*", source: *yolo}
  - {package: mindyolo, versions: "==0.3.*", framework: mindspore, needs: ">=2.2.10,<2.3", source: *yolo}
  - {package: mindyolo, versions: "==0.4.*", framework: mindspore, needs: "==2.3.*", source: *yolo}
  - {package: mindyolo, versions: "==0.5.*", framework: mindspore, needs: "==2.5.*", source: *yolo}
  - {package: mindaudio, versions: "==0.3.*", framework: mindspore, needs: ">=2.2.10,<2.3", source: &audio "mindspore-lab/mindaudio, README.md"}
  - {package: mindaudio, versions: "==0.4.*", framework: mindspore, needs: "==2.3.*", source: *audio}

needs:
  - package: mindyolo
    pip: [setuptools]
    constrain: setuptools<81
    why: it imports pkg_resources, which later releases of setuptools drop
    source: importing 0.2.0 without setuptools
    confirmed: false
  - package: opencv-python
    unless: opencv-python-headless
    apt: [libgl1, libglib2.0-0]
    why: cv2 links libGL.so.1 and libglib-2.0.so.0
    source: readelf on the wheel

omissions:
  - package: opencv-python
    beside: opencv-python-headless
    paths: [cv2/*, opencv_python.libs/*]
    optional: false
    why: both write cv2, and only the headless one loads without a display's libraries
    source: the RECORD of both wheels
