"""What a model is: features, conditions, rules, trees and links."""
