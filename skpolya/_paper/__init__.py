"""DPA, CPA and SPT as the paper defines them, and their samplers."""
