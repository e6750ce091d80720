app: echo
sources:
  words: {}
steps:
  - map: '{echo: twice(value.s)}'
  - to: echoes
