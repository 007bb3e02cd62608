# rattler-build build --recipe packaging/recipe.yaml --channel conda-forge --output-dir build/conda
package:
  name: ballast
  version: 0.1.0

source:
  path: ..

build:
  script:
    # conda's own flags would change the optimization that the figures were measured with.
    - unset CXXFLAGS
    - >-
      cmake -G Ninja -B out -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG" -DBALLAST_CUDA=OFF
      -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_INSTALL_PREFIX="$PREFIX" -DPython_EXECUTABLE="$PREFIX/bin/python"
    - cmake --build out --target ballast --parallel "$CPU_COUNT"
    - cmake --install out

requirements:
  build: [gxx_linux-64 14.*, sysroot_linux-64 2.28.*, cmake >=3.29, ninja]
  host:
    - cereal
    - cli11
    - cppzmq
    - fmt
    - indicators
    - libboost-headers
    - libcurl
    - libhwy
    - nlohmann_json
    - openmpi >=5
    - prometheus-cpp
    - pybind11
    - python 3.12.*
    - spdlog >=1.15
    - xxhash
    - yaml-cpp
    - zeromq
  run:
    - filelock
    - huggingface_hub >=1
    - jinja2 >=3.1
    - llguidance >=1.7
    - python 3.12.*
    - sentencepiece-python
    - tokenizers >=0.23

tests:
  - script: ballast --version

about:
  summary: An inference server for Mixture-of-Experts language models
  license: Apache-2.0
  license_file: LICENSE
