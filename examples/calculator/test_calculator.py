import unittest

from calculator import calculate


class CalculateTest(unittest.TestCase):
    def test_the_four_operations(self) -> None:
        results = [calculate(6, sign, 3) for sign in "+-*/"]
        self.assertEqual(results, [9, 3, 18, 2])

    def test_an_unknown_operation_is_refused(self) -> None:
        with self.assertRaisesRegex(ValueError, "unknown operation"):
            calculate(1, "?", 2)
