extends: mindspore-2.0-cpu
description: mindaudio 0.1.2 on MindSpore 2.0.0, for the CPU
platforms: [linux/amd64]
security_updates: false
packages:
  pip:
    - mindaudio==0.1.2  # 0.3.0 needs MindSpore 2.2, which is not on PyPI
    # mindaudio imports these, but does not require them.
    - easydict
    - wget
tests:
  - |
    python - <<'END'  # mindaudio finds the pitch of a tone in a WAV file
    import tempfile
    import numpy as np
    from mindaudio.data import features, io, spectrum

    rate, pitch = 16000, 1000
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        tone = np.sin(2 * np.pi * pitch * np.arange(rate) / rate)
        io.write(file.name, tone.astype(np.float32), rate)
        sound, _ = io.read(file.name)
    levels = np.abs(spectrum.stft(sound, n_fft=512)).mean(axis=1)
    assert levels.argmax() * rate / 512 == pitch, levels.argmax()
    # 1000 Hz is 1000 mel, which is nearest to the 14th of 40 bands up to 2840 mel.
    bands = features.fbank(sound, n_mels=40, sample_rate=rate).mean(axis=1)
    assert bands.argmax() == 13, bands
    END
