def binary_gap(number):
    raise NotImplementedError
