"""``python -m linzoo``."""

from linzoo.cli import main

if __name__ == "__main__":
    main()
