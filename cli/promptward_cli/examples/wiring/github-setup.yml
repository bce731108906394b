      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      # If a suite runs your application, install its dependencies here too.
      - name: Install promptward
        env:
          PROMPTWARD: @requirement@
        run: pip install "${PROMPTWARD:?Set the repository variable PROMPTWARD to what pip should install}"
