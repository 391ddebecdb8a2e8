# A picture with few colours, whose convolution's last row and column no pooling window reaches.
batch = 3
colours = 3

data {
  image: f32[10, 14, colours]
  target label: f32[2, 3, 16]
}

network {
  output estimate = image |> conv(16, 3, stride: 2, pad: 1) |> tanh() |> average_pool(2)
}

train 10 steps {
  minimize mean(squared_error(estimate, label))
  update all with sgd(rate: 0.1)
}
