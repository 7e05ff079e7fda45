package review

import "context"

// otherConfigs builds other configurations for the lines that are still without evidence.
func (f *further) otherConfigs(context.Context) error { return nil }
