# Shapes at which products easily lose their speed: few outputs, three vectors of them, and large weights.
batch = 20
data { image: f32[24, 32, 8]; target value: f32 }

network {
  x = image |> conv(24, 1) |> conv(32, 1) |> conv(3, 5, pad: same)
  output y = x |> flatten() |> dense(300) |> sin()
}

train 10 steps {
  minimize mean(y ^ 2)
  update all with sgd(0.1)
}
