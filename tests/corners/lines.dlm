# Gathers along axes so long that their gradients add up line by line, even on a GPU.
batch = 5
data { x: f32[67, 3]; at: f32[70, 1]; target value: f32 }

network {
  param table[90, 4] = normal(1)
  param common[1, 67, 2] = normal(1)
  y = x |> dense(19)
  places = at * 80 - 7
  output stretched = y |> upsample(2, linear: true) |> pad(3, reflect: true)
  output by_example = gather(y, places, 1)
  output by_element = gather(y, broadcast(places, [x.shape[0], 70, 19]) + iota(19), 1)
  output last = gather(transpose(y, [0, 2, 1]), transpose(places, [0, 2, 1]), 2)
  output one_channel = gather(y[.., .., 0..1], places + iota(3), 1)
  output of_all = gather(common, places, 1)
  output first = sum(gather(table, reshape(iota(280), [70, 4]) * 37 % 101, 0) ^ 2) * x
  output moved = slice(pad(y, 35), 1, at[.., 0..1] * 9 - 2, 66, stride: 2)
  total = 0
  for z in [stretched, by_example, by_element, last, one_channel, of_all, first / 300, moved] {
    total = total + mean(sin(z))
  }
}

train 10 steps {
  minimize total
  update all with sgd(0.1)
}
