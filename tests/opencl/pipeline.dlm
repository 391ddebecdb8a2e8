# Convolutions whose operands can be copied ahead, with padding, and with more steps than there are stages.

batch = 3
size = 6
width = 16

data {
  image: f32[size, size, 8]
  target label: f32[size, size, 24]
}

network {
  output estimate = image |> conv(width, 1) |> tanh() |> conv(24, 3, pad: same)
}

train 10 steps {
  minimize mean(squared_error(estimate, label))
  update all with sgd(rate: 0.1)
}
