# Sums over so many positions that one chain of additions would lose their digits.
batch = 2
data { picture: f32[300, 700, 5]; sound: f32[200000, 9]; target value: f32 }

network {
  param scale = 1
  output of_picture = mean(sum(picture * 0.001 + scale * 1.1, [1, 2]) / 210000, 1)
  output of_sound = mean(sum(sound * 0.001 + scale * 1.1, 1) / 200000, 1)
  output of_window = mean(window_sum(sound * scale, [1], 5000, stride: 40000, pad: 700), [1, 2])
}

train 10 steps {
  minimize mean(of_picture + of_sound + of_window / 5000)
  update all with sgd(0.1)
}
